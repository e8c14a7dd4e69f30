"""MedCycle: Hirsch, Dawidowicz and Tal, 2024. Equation numbers are the paper's."""
