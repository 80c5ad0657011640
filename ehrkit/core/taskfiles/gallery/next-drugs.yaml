question: Which drugs will be ordered at the next hospital stay?
predict_at: {visit: inpatient, moment: end}
# Drugs are told apart by ingredient.
outcome: {each_of: drug, commonest: 25, within: next_visit, visit: inpatient}
