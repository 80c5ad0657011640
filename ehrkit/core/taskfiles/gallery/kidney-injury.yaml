question: Will an adult in hospital develop acute kidney injury in the next 48 hours?
sets:
  # KDIGO's two criteria on creatinine. Its third, on urine output, is not used.
  creatinine: &creatinine [LOINC:2160-0]
  quick_rise: {codes: *creatinine, rise: 0.3, unit: mg/dL, within: 48h}
  large_rise: {codes: *creatinine, rise: 50%, within: 7d}
  kidney_injury: {any: [quick_rise, large_rise]}
predict_at: {visit: inpatient, moment: start, after: 12h, every: 12h}
require:
  - age: {min: 18}
  - has: {set: creatinine, within: 7d}  # A rise needs a value to start from.
  - lacks: {set: kidney_injury, within: visit}
history: 30d
outcome: {event: kidney_injury, within: 48h}
