from talon_conformance.cli.app import main

main()
