"""The words of a drug's name that are no ingredient, or not on their own."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


CATIONS = _words(
    "aluminum ammonium barium bismuth calcium copper cupric ferric ferrous iron magnesium "
    "manganese potassium selenium silver sodium zinc"
)
"""With an anion, each makes an ingredient. Beside another drug, it only names that drug's salt."""
ANIONS = _words(
    "acetate bicarbonate bromide carbonate chloride citrate fluoride fumarate gluconate hydroxide "
    "hypochlorite iodide lactate nitrate nitrite oxide phosphate sulfate sulfide thiosulfate"
)
SALTS = ANIONS | _words(
    "acetonide anhydrous axetil base benzoate besilate besylate bisulfate bitartrate cilexetil "
    "cypionate decanoate dihydrate dihydrochloride dimesylate dipropionate disodium disoproxil "
    "edisylate enanthate etexilate ethylsuccinate furoate hbr hcl hyclate hydrobromide "
    "hydrochloride lactobionate macrocrystals malate maleate medoxomil meglumine mesilate mesylate "
    "methylsulfate monohydrate oxalate palmitate pamoate polacrilex propionate proxetil stearate "
    "mofetil succinate tartrate tosylate trihydrate tromethamine valerate xinafoate"
)
FORMS = _words(
    "aerosol bag bolus buccal cap caplet caps capsule capsules chew chewable complex concentrate "
    "cream dose drip drop drops ear elixir emulsion enema extended eye film flush foam gel "
    "granules gum human implant infusion inhalation inhaler inhalers inj injectable injection "
    "injections intramuscular intranasal intrapleural intrauterine intravenous intravesical "
    "irrigation kit lipid liposomal liquid lotion low lozenge lozenges nasal neb ointment "
    "ophthalmic oral otic pack packet paste patch pen piggyback powder premix rectal release "
    "repository resin rinse shampoo soln solution spray subcutaneous sublingual supp suppositories "
    "suppository susp suspension syringe syrup system tab tablet tablets tabs topical transdermal "
    "urogenital vaginal vial viscous"
)
ALLERGY_REMEDIES = _words(
    "azelastine budesonide cetirizine chlorpheniramine cromolyn diphenhydramine fexofenadine "
    "fluticasone ketotifen levocetirizine loratadine mometasone olopatadine triamcinolone"
)
"""They are sold under names such as Zyrtec Allergy. After any other drug, the word is a warning."""
ROUTES = _words("im inhaled iv lock nebulizer ophth po sc")
SAME_FORMS = {
    "cap": "capsule",
    "im": "intramuscular",
    "inj": "injection",
    "iv": "intravenous",
    "ophth": "ophthalmic",
    "po": "oral",
    "sc": "subcutaneous",
    "soln": "solution",
    "supp": "suppository",
    "susp": "suspension",
    "tab": "tablet",
}
STRENGTH_UNITS = _words(
    "actuat actuation g gm gram grams h hr iu kg l mcg meq mg microgram micrograms milligram "
    "milligrams million ml mmol per percent u ug unit units unt "
    "\N{MICRO SIGN}g \N{GREEK SMALL LETTER MU}g"
)
"""After a number, they are part of a strength."""
JOINTS = _words("and in with")
VEHICLES = frozenset({"sodium chloride", "glucose", "water", "lactated ringer's"})
"""They carry the other drugs of an infusion, and count only where there are none."""
ABSENT = _words("no non without")
"""What follows is not in the product."""
NO_DRUG = _words("level levels placebo trough")
"""With one of these, an entry may name a drug that nobody was given."""
SHORT_FORMS = {
    "aluminium": "aluminum",
    "amox": "amoxicillin",
    "bicarb": "bicarbonate",
    "caff": "caffeine",
    "carb": "carbonate",
    "chl": "chloride",
    "chlor": "chloride",
    "cl": "chloride",
    "gluc": "gluconate",
    "hydrox": "hydroxide",
    "mag": "magnesium",
    "na": "sodium",
    "norepi": "norepinephrine",
    "phos": "phosphate",
    "phosphates": "phosphate",
    "pip": "piperacillin",
    "pot": "potassium",
    "smx": "sulfamethoxazole",
    "smz": "sulfamethoxazole",
    "sod": "sodium",
    "sulf": "sulfate",
    "sulfameth": "sulfamethoxazole",
    "sulphate": "sulfate",
    "tazo": "tazobactam",
    "tmp": "trimethoprim",
    "vac": "vaccine",
    "vacc": "vaccine",
    "vaccines": "vaccine",
    "vanc": "vancomycin",
    "vanco": "vancomycin",
    "vit": "vitamin",
}
