"""MedRAT: Hirsch, Dawidowicz and Tal, 2024, as its authors' code has it. It needs no pairs."""
