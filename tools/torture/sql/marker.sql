-- A row is committed just before each crash. If it is gone afterwards, the crash has lost commits.
CREATE TABLE marker (crash BIGINT PRIMARY KEY);
