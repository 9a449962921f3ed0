from kuntur.cli.main import main

main()
