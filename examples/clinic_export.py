"""Write clinic.csv: synthetic hospital stays, saved as untidily as a spreadsheet saves them."""

import numpy as np

PATIENTS = 30_000

rng = np.random.default_rng(0)
patient = np.repeat(np.arange(PATIENTS), 1 + rng.poisson(0.3, PATIENTS))
stays = len(patient)
age = rng.integers(18, 91, PATIENTS)[patient]
smoker = (rng.random(PATIENTS) < 0.25)[patient]
bmi = rng.normal(27, 4.5, PATIENTS)[patient]
nights = 1 + rng.poisson(rng.gamma(2, 1.5, stays))
ward = rng.choice(3, stays, p=[0.35, 0.4, 0.25])
log_odds = -4 + 0.03 * age + 0.7 * smoker + 0.02 * bmi + 0.08 * nights
log_odds += np.array([0.0, -0.4, 0.3])[ward]
readmitted = rng.random(stays) < 1 / (1 + np.exp(-log_odds))

with open("clinic.csv", "w", encoding="cp1252", newline="\r\n") as file:
    file.write("Hôpital St. Anne - discharges;;;;;;\n;;;;;;\n")
    file.write("Patient;Age;Smoker;BMI;Nights;Ward;Readmitted\n")
    for k in range(stays):
        name = ("Cardiology", "General", "Surgery")[ward[k]]
        cells = (
            f"P{patient[k]:06}",
            str(age[k]),
            "Yes" if smoker[k] else "no",
            "n/a" if rng.random() < 0.08 else f"{bmi[k]:.1f}".replace(".", ","),
            str(nights[k]),
            f" {name.upper()} " if rng.random() < 0.01 else name,
            "yes" if readmitted[k] else "no",
        )
        file.write(";".join(cells) + "\n")
