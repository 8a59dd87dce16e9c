-- How long the server took over each call in the current database, in microseconds.
SELECT CAST(SECOND(query_time) * 1000000 + MICROSECOND(query_time) AS SIGNED)
FROM mysql.slow_log
WHERE db = DATABASE() AND sql_text LIKE 'CALL mylock%'
