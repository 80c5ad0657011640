-- Leaves the store as a hospital would have had it at one moment.
DELETE FROM events WHERE known_at > {at};
DELETE FROM notes WHERE known_at > {at};
DELETE FROM labels WHERE time > {at};
DELETE FROM visits WHERE start_time > {at};
DELETE FROM periods WHERE start_time > {at};
UPDATE periods SET end_time = {at} WHERE end_time > {at};
UPDATE visits SET end_time = NULL, died = NULL WHERE end_time > {at};
UPDATE patients SET deceased = false, death_time = NULL WHERE death_time > {at};
UPDATE patients SET observed_until = NULL WHERE observed_until > {at};
UPDATE patients SET vital_status_until = NULL WHERE vital_status_until > {at};
