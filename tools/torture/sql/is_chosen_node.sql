-- Whether clients should write here. Only Galera records a node, and one that is out of its cluster refuses the read.
SELECT galera_node = '' OR galera_node LIKE CONCAT('%:', @@port) FROM mylock_settings
