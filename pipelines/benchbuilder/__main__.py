from benchbuilder.cli import main

main()
