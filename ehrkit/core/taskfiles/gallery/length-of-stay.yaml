question: A day after admission, for how many more days will an adult stay in hospital?
predict_at: {visit: inpatient, moment: start, after: 24h}
require:
  - age: {min: 18}
history: 1y
# A stay that ends in death ends there too.
outcome: {value: remaining_stay}
