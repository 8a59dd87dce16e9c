package dev.mylock;

import java.math.BigDecimal;

/** What a client has seen of its server. Shown that, a server can tell that it is another, or has lost commits. */
final class Seen {
    /** In hex. */
    final String holder;

    private volatile String installation;
    private volatile String lastToken = "";

    Seen(String holder) {
        this.holder = Sql.hex(holder);
    }

    void server(Row greeting) {
        installation = greeting.text("installation").replaceAll("\\W", "");
    }

    void token(Claim claim) {
        lastToken = ",\"name\":\"" + claim.name + "\",\"token\":" + claim.token;
    }

    /** Returns a call that shows it, and opens no lease. */
    Call greeting() {
        return open(0);
    }

    Call open(long ttl) {
        String json = installation == null ? "NULL" : "'{\"installation\":\"" + installation + "\"" + lastToken + "}'";
        return new Call("open", holder, BigDecimal.valueOf(ttl, 3), json);
    }
}
