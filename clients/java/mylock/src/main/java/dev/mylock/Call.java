package dev.mylock;

import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Consumer;

/** A statement of {@code client.sql} with its arguments, and what to do with its rows. */
final class Call {
    static final Call PING = new Call("ping");
    private static final Map<String, String> STATEMENTS = Sql.named("client.sql");

    private final String name;
    private final Object[] arguments;
    Consumer<List<Row>> onReply = rows -> {};
    Consumer<Throwable> onGivenUp = failure -> {};
    /** How often it has failed in a way that is no outage. */
    int refusals;

    Call(String name, Object... arguments) {
        this.name = name;
        this.arguments = arguments;
    }

    Call then(Consumer<List<Row>> action) {
        onReply = action;
        return this;
    }

    String sql(String database) {
        Object[] all = new Object[arguments.length + 1];
        all[0] = database == null ? null : Sql.identifier(database);
        System.arraycopy(arguments, 0, all, 1, arguments.length);
        return String.format(Locale.ROOT, STATEMENTS.get(name), all);
    }
}
