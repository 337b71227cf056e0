"""The wage data through the methods of chapter 7 of An Introduction to Statistical Learning."""

import matplotlib.pyplot as plt

import lissom

wage = lissom.datasets.wage()
age, wages = wage["age"], wage["wage"]

quartic = lissom.PolynomialBasis(4)
fits = {
    "Polynomial of degree 4": lissom.basis_regression(age, wages, quartic),
    "Four steps": lissom.basis_regression(age, wages, lissom.StepBasis(4)),
    "Cubic spline": lissom.basis_regression(age, wages, lissom.BSplineBasis([25, 40, 60])),
    "Natural spline": lissom.basis_regression(age, wages, lissom.NaturalBasis(df=4)),
    "Smoothing spline": lissom.smoothing_spline(age, wages, lam="loocv"),
    "Local regression": lissom.local_regression(age, wages, span=0.5),
}
for name, fit in fits.items():
    print(f"{name:24}df {fit.df:.2f}   wage at 50: {fit(50):.2f}")

rich = lissom.basis_regression(age, wages > 250, quartic, family="binomial")
print(f"Chance of a wage over 250 at 50: {rich(50):.2%}")

degrees = [lissom.basis_regression(age, wages, lissom.PolynomialBasis(d)) for d in range(1, 6)]
print("\nDegrees 1 to 5:", lissom.anova(*degrees), sep="\n")

model = lissom.gam("wage ~ s(year, df=4) + s(age, df=5) + education", wage)
print("", model.summary(), sep="\n")

figure, axes = plt.subplots(3, 3, figsize=(10, 8), layout="constrained")
for ax, (name, fit) in zip(axes[:2].flat, fits.items(), strict=True):
    fit.plot(ax).set_title(name)
rich.plot(axes[2, 0]).set(title="Logistic, degree 4", ylabel="P(wage > 250)", ylim=(0, 0.2))
for ax in model.plot(["s(year)", "s(age)"], axes[2, 1:]):
    ax.set_title("Additive model")
figure.savefig("wage.png", dpi=90)
