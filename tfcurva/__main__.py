from tfcurva.cli.main import main

main()
