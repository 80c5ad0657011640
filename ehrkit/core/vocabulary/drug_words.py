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
AFTER_A_DOSE = _words(
    "am d day days g gm gms gram grams h hour hourly hours hr hrly hrs iu k mcg meq mg microgram "
    "micrograms milligram milligrams ml mls mmol month months pm time times u ug unit units week "
    "weeks wk wks"
)
"""They make any number before them an amount or a time."""
AFTER_A_COUNT = _words(
    "caplets caps capsules doses drops gummies nd pills rd sachets softgels st suppositories "
    "tablets tabs th tsp x"
)
"""They do so only for a small number: `Tylenol 3 tabs`, but not `PEG 3350 sachets`."""
ORDER_WORDS = _words(
    "bid bolus cap caps capsule capsules correction correctional cream drip gtt im infusion "
    "inhaler inj injection intravenous iv ivpb neb nightly nomogram oral pca pharmacy po prn "
    "protocol puffs qhs qid sc scale sliding sq subcut subq tab tablet tablets tabs tid titrate"
)
"""They show that a drug is given, and not just measured."""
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
    "pot": "potassium",
    "smx": "sulfamethoxazole",
    "smz": "sulfamethoxazole",
    "sod": "sodium",
    "sulf": "sulfate",
    "sulfameth": "sulfamethoxazole",
    "sulphate": "sulfate",
    "tmp": "trimethoprim",
    "vac": "vaccine",
    "vacc": "vaccine",
    "vaccines": "vaccine",
    "vanc": "vancomycin",
    "vanco": "vancomycin",
    "vit": "vitamin",
}
_BETWEEN = r"( sod| sodium)?([\d. ]+gm?)?\W*(and )?"
SHORT_PHRASES = {
    rf"\bpip(era?|eracillin)?{_BETWEEN}taz(o|ob[a-z]*)?(?![a-z])": "piperacillin/tazobactam",
    r"\btaz(o|obactam)?\W+pip\b": "piperacillin/tazobactam",
    rf"\bamp(i|icillin)?{_BETWEEN}sul(b[a-z]*)?(?![a-z])": "ampicillin/sulbactam",
    r"\bsulb[a-z]*[/-]amp\b": "ampicillin/sulbactam",
    r"^amp ?([/+&]|and) ?gent(amicin)?\b": "ampicillin/gentamicin",
    r"\bceftolozane\W+tazo?\b": "ceftolozane/tazobactam",
    r"\bwound vac\b|\basa (class|grade|score)\b|\b(hct|tmp) ?[<>]": " ",
}
"""Short forms whose neighbour gives their meaning. Alone, PIP is a joint and amp an ampoule."""
