"""MedCycle: Hirsch, Dawidowicz and Tal, 2024. Equation numbers are the paper's.

`losses.py` has Eq. 1 to 4, and `network.py` Figure 2 and Eq. 5. All that the paper lacks is in
`extensions/`.
"""
