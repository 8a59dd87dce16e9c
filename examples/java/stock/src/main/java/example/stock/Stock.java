package example.stock;

import dev.mylock.spring.DistributedLock;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class Stock {
    private final JdbcTemplate jdbc;

    public Stock(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    /** Takes one item, and returns false if none is left. */
    @DistributedLock(name = "item/#{#id}", waitFor = "60s")
    @Transactional
    public boolean take(long id) {
        int left = count(id);
        if (left == 0) {
            return false;
        }
        jdbc.update("UPDATE item SET stock = ? WHERE id = ?", left - 1, id);
        return true;
    }

    @DistributedLock(name = "item/#{#id}")
    @Transactional
    public void refill(long id, int count) {
        jdbc.update("REPLACE INTO item (id, stock) VALUES (?, ?)", id, count);
    }

    public int count(long id) {
        return jdbc.queryForObject("SELECT COALESCE(MAX(stock), 0) FROM item WHERE id = ?", Integer.class, id);
    }
}
