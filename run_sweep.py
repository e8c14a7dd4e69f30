"""The same as `medcycle sweep`. Try: python run_sweep.py --space ablation_losses"""

import sys

from medcycle.harness.cli import main

if __name__ == "__main__":
    main(["sweep", *sys.argv[1:]])
