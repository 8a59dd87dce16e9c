-- A row for each node, so that probing two Galera nodes at once is no conflict.
CREATE DATABASE testkit;
CREATE TABLE testkit.heartbeat (node INT PRIMARY KEY, beats BIGINT NOT NULL);
INSERT INTO testkit.heartbeat VALUES (0, 0), (1, 0), (2, 0);
