from flawsmith.app.cli import main

main()
