from discourse_probe.cli import main

main(prog_name="dprobe")
