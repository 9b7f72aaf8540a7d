"""`python -m trigrad`."""

from trigrad.cli.main import main

if __name__ == "__main__":
    main()
