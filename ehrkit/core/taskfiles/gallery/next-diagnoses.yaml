question: Which groups of diagnoses will be recorded at the next hospital stay?
predict_at: {visit: inpatient, moment: end}
# Without `visit`, the next visit of any kind counts. Without `commonest`, every group does.
outcome: {each_of: CCS, commonest: 25, within: next_visit, visit: inpatient}
