"""MedCycle (Hirsch, Dawidowicz and Tal, 2024). Equation numbers are the paper's.

`--set loss.cm=0.5` goes from the flag to a gradient in this order:

        in                           function            does
     1  harness/commands/sweep.py    sweep               puts the flags into a Request
     2  harness/sweep/start.py       start               has a Plan made, and runs it
     3  harness/plan/plan.py         make_plan           lays --set over the preset and the recipe
     4  harness/sweep/run.py         run_sweep           starts a Driver with the plan
     5  harness/sweep/driver.py      Driver._trial       asks the plan for one trial's config
     6  harness/plan/settings.py     Layers.config       merges the layers; the arm's changes win
     7  model/methods.py             build_config        finds the method's class of config
     8  model/config/settings.py     Settings.checked    turns "0.5" into a number, and checks it
     9  model/medcycle/config.py     CycleWeights        holds it, in the config's `loss`
    10  harness/trial/run.py         run_trial, _train   builds the network, and calls its `learn`
    11  model/training/loop.py       train               takes steps, as the network's stages say:
          model/medcycle/network.py  MedCycle.own_stages puts the weights into an objective: Eq. 5
    12  model/training/loop.py       train_step          differentiates the weighted sum of:
          model/medcycle/network.py  MedCycle.losses     each loss, called by its name
          model/medcycle/losses.py   cm                  Eq. 1, which reads a `step.CycleStep`

`spread.py`, `cues.py` and `cued_sentences.py` are our additions. See docs/method.md.
"""
