question: How soon will an adult who leaves hospital alive be admitted again?
predict_at: {visit: inpatient, moment: end}
require:
  - age: {min: 18}
history: 1y
# Death is a competing risk. A transfer on the day of discharge is no new admission.
outcome: {time_to: admission, horizon: 1y}
