package dev.mylock;

import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import javax.sql.DataSource;

/**
 * A client for the locks in one MySQL or MariaDB database. Make one for the process, and share it among threads.
 *
 * <pre>{@code
 * try (Mylock locks = Mylock.connect("mysql://app:secret@db/mylock");
 *         Guard guard = locks.mutex("invoice/42").acquire(Duration.ofSeconds(5))) {
 *     sendInvoice(guard.token());
 * }
 * }</pre>
 *
 * <p>It keeps one connection, on which a thread of its own takes, renews and releases all locks. Callers only park, so
 * they cost no connection, and may be virtual threads or inside a transaction.
 *
 * <p>A name has 1 to 512 bytes of UTF-8, and is compared exactly. All kinds of lock on one name share its queue. A bad
 * argument, null included, is an {@link IllegalArgumentException}.
 */
public final class Mylock implements AutoCloseable {
    /** How long closing waits for the holders' callbacks. */
    private static final long TIME_TO_STOP = 2000;

    final Engine engine;
    private final Hosts hosts;
    private final Sender sender;
    private final Map<Map.Entry<Thread, String>, ThreadLock.Hold> holds = new ConcurrentHashMap<>();

    private Mylock(Hosts hosts, Sender sender) {
        this.hosts = hosts;
        this.sender = sender;
        this.engine = sender.engine;
    }

    /** As {@link Builder#connect(String)}, with the default settings. */
    public static Mylock connect(String url) {
        return builder().connect(url);
    }

    /** As {@link Builder#connect(DataSource)}, with the default settings. */
    public static Mylock connect(DataSource dataSource) {
        return builder().connect(dataSource);
    }

    /** As {@link Builder#install(String)}, in the URL's database. */
    public static void install(String url) {
        builder().install(url);
    }

    /** As {@link Builder#install(DataSource)}, in its connections' database. */
    public static void install(DataSource dataSource) {
        builder().install(dataSource);
    }

    /** Returns a builder with the default settings. */
    public static Builder builder() {
        return new Builder();
    }

    /** Returns a lock that has one holder at a time. */
    public LockSpec mutex(String name) {
        return new LockSpec(this, Collections.singletonList(Arguments.name(name)), null);
    }

    /** Returns a lock for many readers or one writer. */
    public RwLock rwlock(String name) {
        return new RwLock(mutex(name));
    }

    /**
     * Returns a lock that has at most {@code permits} holders. The number is each caller's own, so there is nothing to
     * create or resize: one that asks for 2 never shares with more than one other.
     */
    public LockSpec semaphore(String name, int permits) {
        return mutex(name).limit(permits);
    }

    /** As {@link #multi(Collection)}. */
    public LockSpec multi(String... names) {
        return multi(Arrays.asList(Arguments.present(names, "the list of names")));
    }

    /**
     * Returns a lock on all of 1 to 1,000 names, or none. Such locks cannot deadlock each other, in whatever order they
     * list their names. Duplicates are merged.
     */
    public LockSpec multi(Collection<String> names) {
        Set<String> distinct = new LinkedHashSet<>();
        for (String name : Arguments.present(names, "the list of names")) {
            distinct.add(Arguments.name(name));
            Arguments.require(distinct.size() <= Arguments.MOST_NAMES, "a lock can have at most 1,000 names");
        }
        Arguments.require(!distinct.isEmpty(), "a lock needs at least one name");
        return new LockSpec(this, new ArrayList<>(distinct), null);
    }

    /** Returns an election. */
    public Election election(String name) {
        return new Election(this, Arguments.name(name));
    }

    /** Returns a mutex that a thread owns, and may enter again. */
    public ThreadLock reentrantLock(String name) {
        return new ThreadLock(LockSpec.handingOff(this, name), holds);
    }

    /** Returns a read-write lock that threads own, and may enter again. */
    public ThreadReadWriteLock reentrantReadWriteLock(String name) {
        return new ThreadReadWriteLock(new ThreadLock(mutex(name).shared(), holds), reentrantLock(name));
    }

    /** Returns the name of the database that keeps the locks. */
    public String database() {
        return hosts.database;
    }

    /** Returns this client's live counts. */
    public Statistics statistics() {
        return engine.statistics;
    }

    /**
     * Makes a round trip, as for a health check.
     *
     * @throws MylockException unless a server that takes writes, and has the schema, answers within five seconds
     */
    public void ping() {
        engine.query(engine.seen.greeting());
    }

    /**
     * Closes the client. First its waiters fail and its holders lose their locks, with two seconds for their {@linkplain
     * Guard#onLost callbacks}. Then all is released, and the connections are closed.
     *
     * @throws LockUnavailableException if locks could not be released within five seconds. They then end with the TTL
     */
    @Override
    public void close() {
        boolean hadClaims = engine.hasClaims() && !sender.ended.isDone();
        Background.awaitUninterruptibly(engine.startClosing(), TIME_TO_STOP);
        engine.finishClosing();
        Background.awaitUninterruptibly(sender.ended, Engine.PATIENCE);
        if (hadClaims && engine.isReleasing()) {
            throw new LockUnavailableException(
                    "the client is closed, but could not release its locks; they end with their TTL",
                    engine.unanswered().getCause());
        }
    }

    /** A client's settings. One builder can install the schema, and then connect. */
    public static final class Builder {
        private static final long DEFAULT_TTL = 30_000;
        private static final String DRIVER_TIMEOUT = "10000";

        private final Properties properties = new Properties();
        private long ttl;
        private String holder;
        private String database;

        private Builder() {}

        /**
         * Sets how long a dead client's locks stay, which is also about twice the longest outage that a holder rides
         * out. It does not limit how long a lock is held.
         *
         * @param ttl from a second to the installation's {@code max_ttl}. The default is 30 s, or that if it is lower
         */
        public Builder ttl(Duration ttl) {
            Arguments.require(
                    Arguments.present(ttl, "the TTL").compareTo(Duration.ofSeconds(1)) >= 0
                            && ttl.compareTo(Duration.ofDays(1)) <= 0,
                    "the TTL must be from a second to a day, not " + ttl);
            this.ttl = ttl.toMillis();
            return this;
        }

        /** Sets the label by which listings show this client: 1 to 255 characters, and by default user@host:pid. */
        public Builder holder(String holder) {
            long length = Arguments.present(holder, "the holder").codePoints().count();
            Arguments.require(length >= 1 && length <= 255, "a holder must have 1 to 255 characters, not " + length);
            this.holder = Arguments.text(holder, "the holder", 1, 4 * 255);
            return this;
        }

        /** Sets the database that keeps the locks, if it is another of the server's than the connections' own. */
        public Builder database(String database) {
            this.database = Arguments.text(database, "the database's name", 1, 3 * 64);
            return this;
        }

        /**
         * Sets a property that goes to the driver with a JDBC URL. Beside any other URL there can only be {@code user} and
         * {@code password}, which replace its own, {@code connectTimeout} and {@code socketTimeout}.
         */
        public Builder property(String key, String value) {
            properties.setProperty(Arguments.present(key, "the key"), Arguments.present(value, "the value"));
            return this;
        }

        /**
         * Connects by a URL as the {@code mylock} command takes it, such as {@code mysql://app:secret@db/mylock}, with
         * Connector/J or MariaDB's driver, whichever is there. A JDBC URL goes to its driver as it is. Besides its own
         * connection, the client by default opens up to three on which waiters are woken at once. If the URL lists
         * several hosts, it follows the one that takes writes.
         *
         * @throws LockUnavailableException if no server that takes writes answers within 30 seconds
         * @throws MylockException if the login or a certificate is refused, or the schema is not {@linkplain #install(String) installed}
         */
        public Mylock connect(String url) {
            return connect(hosts(url));
        }

        /**
         * As {@link #connect(String)}, but takes only one connection, and keeps it. Waiters then poll. Prefer a URL to
         * the application's pool: if that connection dies, an exhausted pool delays the next, and so the renewals.
         */
        public Mylock connect(DataSource dataSource) {
            return connect(hosts(dataSource));
        }

        /** As {@link #connect(String)}, with connections that the application opens. */
        public Mylock connect(Connector connector) {
            return connect(hosts(connector));
        }

        /**
         * Installs or upgrades the schema, which takes the rights to create tables, views and procedures. Any number of
         * processes may do so at every start: held locks stay held, and a newer schema is left alone.
         */
        public void install(String url) {
            install(hosts(url));
        }

        /** As {@link #install(String)}. */
        public void install(DataSource dataSource) {
            install(hosts(dataSource));
        }

        /** As {@link #install(String)}. */
        public void install(Connector connector) {
            install(hosts(connector));
        }

        private Hosts hosts(String url) {
            Properties given = (Properties) properties.clone();
            given.putIfAbsent("connectTimeout", DRIVER_TIMEOUT);
            given.putIfAbsent("socketTimeout", DRIVER_TIMEOUT);
            String text = UrlText.unquoted(Arguments.present(url, "the URL"));
            if (text.regionMatches(true, 0, "jdbc:", 0, 5)) {
                return new Hosts(JdbcUrls.connectors(text, given), false, database);
            }
            MysqlUrl parsed = new MysqlUrl(text, given);
            Hosts hosts = new Hosts(UrlConnector.forEachHost(parsed, given), false, database);
            hosts.waitConnections = parsed.maxConnections - 1;
            return hosts;
        }

        private Hosts hosts(DataSource dataSource) {
            Connector pool = Arguments.present(dataSource, "the data source")::getConnection;
            return new Hosts(Collections.singletonList(pool), true, database);
        }

        private Hosts hosts(Connector connector) {
            return new Hosts(Collections.singletonList(Arguments.present(connector, "the connector")), false, database);
        }

        private Mylock connect(Hosts hosts) {
            Sender sender = new Sender(hosts, holder == null ? defaultHolder() : holder, ttl == 0 ? DEFAULT_TTL : ttl);
            return explained(hosts, () -> {
                sender.start(ttl);
                return new Mylock(hosts, sender);
            });
        }

        private static void install(Hosts hosts) {
            explained(hosts, () -> {
                hosts.connect(new Call("find_writer"), Hosts.LOGIN_TIMEOUT).close();
                Installer.install(hosts.current, hosts.pooled, hosts.database);
                return null;
            });
        }

        private static <T> T explained(Hosts hosts, Callable<T> work) {
            try {
                return work.call();
            } catch (Exception e) {
                hosts.giveUp();
                if (e instanceof InterruptedException) {
                    Thread.currentThread().interrupt();
                    throw new LockUnavailableException("interrupted before the database had answered", e);
                }
                throw e instanceof MylockException ? (MylockException) e : Failures.explain(e);
            }
        }

        private static String defaultHolder() {
            String hostAndPid = ManagementFactory.getRuntimeMXBean().getName().replaceFirst("(.*?)@(.*)", "$2:$1");
            String label = System.getProperty("user.name") + "@" + hostAndPid;
            return label.substring(Math.max(0, label.length() - 255));
        }
    }
}
