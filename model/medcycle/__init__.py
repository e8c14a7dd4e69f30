"""MedCycle (Hirsch, Dawidowicz and Tal, 2024). Equation numbers are the paper's.

A loss goes from its flag to its gradient in this order:

1. `config.py` holds `--set loss.cm=3` as a weight in `LossWeights`.
2. `MedCycle.stages` in `network.py` puts the weights into an objective, which is Eq. 5.
3. `MedCycle.losses` calls the function of the same name in `losses.py`, here `cm`, which is Eq. 1.
4. That function reads the encoded batch from a `Step`, in `step.py`.
5. `train_step` in `training/loop.py` sums the weighted losses and differentiates the sum.

`cues.py` and `cued_sentences.py` are our own addition. docs/method.md explains each switch.
"""
