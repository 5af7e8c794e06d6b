"""The public corpora that dprobe can download."""
