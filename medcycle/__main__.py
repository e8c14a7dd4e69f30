"""`python -m medcycle`, which is how a sweep's snapshot of the source is run."""

from medcycle.harness.cli import main

if __name__ == "__main__":
    main()
