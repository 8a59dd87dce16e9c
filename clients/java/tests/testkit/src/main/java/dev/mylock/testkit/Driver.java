package dev.mylock.testkit;

/** A JDBC driver. Each works with both vendors' servers. */
public enum Driver {
    CONNECTOR_J("jdbc:mysql"),
    MARIADB("jdbc:mariadb");

    final String scheme;

    Driver(String scheme) {
        this.scheme = scheme;
    }

    /** Returns the scheme by which a URL that is not JDBC's chooses this driver. */
    public String plainScheme() {
        return scheme.substring("jdbc:".length());
    }

    /** Returns a URL with the login in it, and without TLS, so that a proxy can read the calls. */
    public String url(String hosts, String database, String user, String password) {
        return "%s://%s/%s?user=%s&password=%s&useSSL=false&allowPublicKeyRetrieval=true"
                .formatted(scheme, hosts, database, user, password);
    }
}
