from recsandbox.cli import main

main()
