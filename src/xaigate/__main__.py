from xaigate.cli import main

main()
