# MEDS-DEV's abnormal_lab/blood_chemistry/elevated_creatinine/first_24h.
question: Will creatinine first be above 1.3 mg/dL on the second day in hospital?
sets:
  # MEDS-DEV reads the laboratory's results, and not their copies in the ICU chart.
  creatinine: &codes [LOINC:2160-0, -MEDS:LAB//220615//mg/dL, -MEDS:LAB//220615//UNK]
  high_creatinine: {codes: *codes, above: 1.3, unit: mg/dL}
predict_at: {visit: inpatient, moment: start, after: 24h}
require:
  - age: {min: 18}
  - lacks: high_creatinine
hindsight:
  - visit_length: {min: 48h}
  - lacks: {visit: inpatient, within: 24h}
  - has: {set: creatinine, within: 24h}
outcome: {event: high_creatinine, within: 24h}
