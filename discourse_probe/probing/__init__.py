"""Stage two: training probes on cached features."""
