-- How many transactions that wrote something the server has committed, since this counter was enabled.
SELECT CAST(`count` AS SIGNED) FROM information_schema.innodb_metrics WHERE name = 'trx_rw_commits'
