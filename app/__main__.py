"""`python -m lookalike.app` is the `lookalike` command."""

from .cli import main

if __name__ == "__main__":
    main()
