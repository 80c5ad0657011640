question: Will an adult with diabetes develop heart failure within a year?
sets:
  diabetes: [ICD9CM:250, ICD10CM:E11]
  heart_failure: [ICD9CM:428, ICD10CM:I50]
predict_at: {visit: inpatient, moment: end, which: first}
require:
  - age: {min: 18}
  - observed: 1y
  - has: diabetes
  - lacks: heart_failure
history: 1y
outcome: {event: heart_failure, within: 1y}
