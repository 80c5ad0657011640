-- For adapters that resolve references themselves: what the source's patients and visits are called.
CREATE TEMP VIEW known_patient_ids AS SELECT source_id FROM store.main.patients WHERE source = {source};

CREATE TEMP VIEW known_visit_ids AS
SELECT source_id FROM store.main.visits SEMI JOIN (FROM store.main.patients WHERE source = {source}) USING (patient_id)
