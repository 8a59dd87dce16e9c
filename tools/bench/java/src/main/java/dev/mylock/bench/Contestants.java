package dev.mylock.bench;

import dev.mylock.Mylock;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import javax.sql.DataSource;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.provider.jdbctemplate.JdbcTemplateLockProvider;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.ExponentialBackoffRetry;
import org.redisson.Redisson;
import org.redisson.config.Config;
import org.springframework.core.io.ClassPathResource;
import org.springframework.integration.jdbc.lock.DefaultLockRepository;
import org.springframework.integration.jdbc.lock.JdbcLockRegistry;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.init.ResourceDatabasePopulator;
import org.springframework.jdbc.support.JdbcTransactionManager;

/** How each contestant connects and locks, with its stock settings. */
final class Contestants {
    private static final Duration SHEDLOCK_AT_MOST = Duration.ofSeconds(30);

    private Contestants() {}

    static Client mylockGuard(String url) {
        Mylock locks = Mylock.connect(url);
        return name -> locks.mutex(name).acquire();
    }

    static Client mylockLock(String url) {
        return Client.of(Mylock.connect(url)::reentrantLock);
    }

    static Client jdbcRegistry(DataSource pool) {
        if (new JdbcTemplate(pool).queryForList("SHOW TABLES LIKE 'INT_LOCK'").isEmpty()) {
            var schema = new ClassPathResource("org/springframework/integration/jdbc/schema-mysql.sql");
            new ResourceDatabasePopulator(schema).execute(pool);
        }
        DefaultLockRepository repository = new DefaultLockRepository(pool);
        repository.setTransactionManager(new JdbcTransactionManager(pool));
        repository.afterPropertiesSet();
        repository.afterSingletonsInstantiated();
        return Client.of(new JdbcLockRegistry(repository)::obtain);
    }

    static Client shedLock(DataSource pool) {
        LockProvider provider = new JdbcTemplateLockProvider(JdbcTemplateLockProvider.Configuration.builder()
                .withJdbcTemplate(new JdbcTemplate(pool))
                .usingDbTime()
                .build());
        return name -> {
            while (true) {
                Optional<SimpleLock> lock =
                        provider.lock(new LockConfiguration(Instant.now(), name, SHEDLOCK_AT_MOST, Duration.ZERO));
                if (lock.isPresent()) {
                    return lock.get()::unlock;
                }
                // ShedLock only tries. These are the pauses of the Redis lock, which leave the holder room to work.
                Thread.sleep(ThreadLocalRandom.current().nextLong(1, 21));
            }
        };
    }

    static Client redisson(String address) {
        Config config = new Config();
        config.useSingleServer().setAddress("redis://" + address);
        return Client.of(Redisson.create(config)::getFairLock);
    }

    static Client curator(String address) throws InterruptedException {
        CuratorFramework curator = CuratorFrameworkFactory.newClient(address, new ExponentialBackoffRetry(100, 3));
        curator.start();
        curator.blockUntilConnected();
        return name -> {
            InterProcessMutex mutex = new InterProcessMutex(curator, "/" + name);
            mutex.acquire();
            return mutex::release;
        };
    }
}
