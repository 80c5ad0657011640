# MEDS-DEV's mortality/in_icu/first_24h.
question: Will a patient who stays in the ICU for two days die there?
predict_at: {visit: icu, moment: start, after: 24h}
hindsight:
  - visit_length: {min: 48h}
  - lacks: {visit: icu, within: 24h}
outcome: {event: death, within: visit, after: 24h}
