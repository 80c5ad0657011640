# The CSV files that Synthea writes. Headings that changed between its versions are listed newest first.
files:
  patients:
    table: patients
    columns: {patient_id: Id, sex: GENDER, birth_date: BIRTHDATE, death_time: DEATHDATE}
  encounters:
    table: visits
    columns:
      patient_id: PATIENT
      visit_id: Id
      start_time: [START, DATE]
      end_time: [STOP, DATE]
      kind: {heading: ENCOUNTERCLASS, constant: other, recode: {home: other, hospice: other, snf: other}}
  conditions:
    table: events
    columns:
      <<: &record {patient_id: PATIENT, visit_id: ENCOUNTER, time: [START, DATE], code: CODE, description: DESCRIPTION}
      kind: {constant: diagnosis}
      system: {heading: SYSTEM, constant: SNOMED}
  procedures:
    table: events
    columns: {<<: *record, kind: {constant: procedure}, system: {heading: SYSTEM, constant: SNOMED}}
  medications:
    table: events
    columns: {<<: *record, kind: {constant: medication}, system: {constant: RxNorm}}
  immunizations:
    table: events
    columns: {<<: *record, kind: {constant: medication}, system: {constant: CVX}}
  observations:
    table: events
    columns: {<<: *record, kind: {constant: measurement}, system: {constant: LOINC}, value: VALUE, unit: UNITS}
