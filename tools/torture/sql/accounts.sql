CREATE TABLE account (id INT PRIMARY KEY, checking BIGINT NOT NULL, savings BIGINT NOT NULL);
INSERT INTO account VALUES (0, 1000, 0), (1, 1000, 0), (2, 1000, 0), (3, 1000, 0), (4, 1000, 0), (5, 1000, 0),
  (6, 1000, 0), (7, 1000, 0), (8, 1000, 0), (9, 1000, 0), (10, 1000, 0), (11, 1000, 0);
