from selftrain.cli.main import main

main()
