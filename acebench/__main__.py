from acebench.cli import main

main(prog_name="acebench")
