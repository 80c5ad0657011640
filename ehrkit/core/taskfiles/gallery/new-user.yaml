question: Will an adult who starts furosemide have low potassium within three days?
sets:
  furosemide: [drug:furosemide]
  low_potassium: {codes: [LOINC:2823-3], below: 3.5, unit: mmol/L}
# A start is an order or a dose with none in the 30 days before it.
predict_at: {event: furosemide, washout: 30d, which: first}
require:
  - age: {min: 18}
  - lacks: {set: low_potassium, within: 24h}
history: 30d
outcome: {event: low_potassium, within: 3d}
