"""A drug's name gives its ingredients, or none."""

import pytest

from ehrkit.core.vocabulary.drugs import ingredients_for, ingredients_of

NAMES = {
    "Furosemide 40 MG Oral Tablet [Lasix]": "furosemide",
    "LASIX 20mg/2mL inj": "furosemide",
    "frusemide": "furosemide",
    "Paracétamol 1 g": "acetaminophen",
    "hydrOXYzine HCl": "hydroxyzine",
    "24 HR metoprolol succinate 100 MG Extended Release": "metoprolol",
    "Losartan Potassium": "losartan",
    "WARFARIN, SODIUM": "warfarin",
    "sodium valproate": "valproate",
    "prednisolone sodium phosphate": "prednisolone",
    "Potassium Chloride ER": "potassium chloride",
    "KCl 20 mEq in 0.9% NaCl": "potassium chloride",
    "0.9% Sodium Chloride; Calcium Gluconate": "calcium gluconate",
    "Sodium chloride 0.9% flush": "sodium chloride",
    "vancomycin in dextrose 5%": "vancomycin",
    "Percocet 5-325": "acetaminophen oxycodone",
    "Co-amilofruse 5/40": "amiloride furosemide",
    "cotrimoxazole": "sulfamethoxazole trimethoprim",
    "SMX/TMP DS": "sulfamethoxazole trimethoprim",
    "Pip/Tazo 4.5g": "piperacillin tazobactam",
    "amox-clav": "amoxicillin clavulanate",
    "Nitro-Dur patch": "nitroglycerin",
    "oxyCODONE 5 mg / acetaminophen 325 mg": "acetaminophen oxycodone",
    "Tylenol with Codeine #3": "acetaminophen codeine",
    "Zosyn": "piperacillin tazobactam",
    "Lantus SoloStar": "insulin insulin glargine",
    "insulin (lispro)": "insulin insulin lispro",
    "lidocaine 1% without epinephrine": "lidocaine",
    "acetaminophen, aspirin-free": "acetaminophen",
    "naloxone for morphine overdose": "naloxone",
    "Vitamin B-12": "cyanocobalamin",
    "Influenza virus vaccine": "influenza vaccine",
    "Vancomycin trough level": "",
    "sertraline or placebo": "",
    "Fleet Enema (Mineral Oil)": "mineral oil",
    "sodium xyzate": "",
    "Syringe": "",
    "Allergy: penicillin": "",
    "Sertraline allergy": "",
    "Zyrtec Allergy": "cetirizine",
    "prednisone for allergy": "prednisone",
    "insulin pen needle 32G": "",
    "glucose test strips": "",
    "Digoxin immune fab": "anti-digoxin fab",
    "Sertralin 50 mg": "sertraline",
    "omeprazolo": "omeprazole",
    "antibiotics": "",
    "": "",
}


@pytest.mark.parametrize("name", NAMES)
def test_ingredients(name):
    assert " ".join(ingredients_of(name)) == NAMES[name]


def test_the_vocabulary_comes_before_the_name_and_is_spelled_alike():
    assert ingredients_for("NDC", "1", "Lasix") == ("furosemide",)
    assert ingredients_for("NDC", "1", "Lasix", ["Salbutamol", "Novelumab"]) == (
        "albuterol",
        "novelumab",
    )
