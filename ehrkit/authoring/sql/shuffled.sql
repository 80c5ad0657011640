CREATE OR REPLACE TABLE patients AS FROM patients ORDER BY hash(rowid);
CREATE OR REPLACE TABLE visits AS FROM visits ORDER BY hash(rowid);
CREATE OR REPLACE TABLE events AS FROM events ORDER BY hash(rowid);
CREATE OR REPLACE TABLE notes AS FROM notes ORDER BY hash(rowid);
CREATE OR REPLACE TABLE labels AS FROM labels ORDER BY hash(rowid);
CREATE OR REPLACE TABLE periods AS FROM periods ORDER BY hash(rowid);
