"""Each demo's desired outcome and rules. Its report compares groups by the second of `fixed`."""

from typing import Any


def _falls(label: str, unit: str, least: float, **more: Any) -> dict[str, Any]:
    return {"label": label, "unit": unit, "direction": "down", "min": least, **more}


_DIABETES = {
    "fixed": ["age", "sex"],
    "derived": {"cholesterol_ratio": "total_cholesterol / hdl"},
    "columns": {
        "bmi": _falls("BMI", "", 20, max_change="25%", min_change=0.5),
        "blood_pressure": _falls("Blood pressure", "mmHg", 75, round_to=1, min_change=2),
        "total_cholesterol": _falls("Total cholesterol", "mg/dL", 130, min_change=5),
        "ldl": _falls("LDL", "mg/dL", 60, round_to=1, min_change=5),
        "hdl": {"label": "HDL", "unit": "mg/dL", "direction": "up", "round_to": 1, "min_change": 2},
        "cholesterol_ratio": {"label": "cholesterol ratio"},
        "log_triglycerides": _falls("Triglycerides (log)", "", 3.8, round_to=0.05, min_change=0.1),
        "glucose": _falls("Glucose", "mg/dL", 75, min_change=3),
    },
}
_GERMAN_CREDIT = {
    "fixed": ["age", "personal_status", "foreign_worker", "credit_history"],
    "derived": {"payment": "credit_amount / duration"},
    "require": ["payment <= 1.25 * old(payment)"],
    "columns": {"credit_amount": {"unit": "DM", "round_to": 50}, "duration": {"unit": "months"}},
}
DEMOS: dict[str, tuple[str, dict[str, Any]]] = {
    "diabetes": ("slow", _DIABETES),
    "german_credit": ("good", _GERMAN_CREDIT),
    "pima": ("tested_negative", {"fixed": ["age", "preg", "pedi"]}),
}
