question: Will an adult who has been in the ICU for a day die there?
predict_at: {visit: icu, moment: start, after: 24h}
require:
  - age: {min: 18}
history: 1y
outcome: {event: death, within: visit}
