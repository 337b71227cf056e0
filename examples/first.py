"""Wage by age, and 365 days of bike rentals, each with its own automatic smoothness."""

import matplotlib.pyplot as plt

import lissom

lissom.show_config()
wage = lissom.smoothing_spline("age", "wage", data=lissom.datasets.wage())
days = lissom.smoothing_spline("hr", "bikers", by="day", data=lissom.datasets.bikeshare())
print(wage.summary(), days.summary(), sep="\n\n")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
wage.plot(left).set_title("One curve")
days.plot(right).set_title("Six of 365 curves")
figure.savefig("first.png", dpi=90)
print("\nThe picture is in first.png.")
