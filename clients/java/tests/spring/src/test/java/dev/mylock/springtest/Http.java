package dev.mylock.springtest;

import dev.mylock.testkit.Child;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.concurrent.CompletableFuture;
import org.springframework.context.ApplicationContext;

/** Sends requests to an application that a test has started. */
record Http(String port) {
    private static final HttpClient CLIENT = HttpClient.newBuilder()
            .version(HttpClient.Version.HTTP_1_1)
            .proxy(HttpClient.Builder.NO_PROXY)
            .build();

    Http(ApplicationContext app) {
        this(app.getEnvironment().getRequiredProperty("local.server.port"));
    }

    /** Gives the status, a space and the body. */
    CompletableFuture<String> send(String method, String path) {
        HttpRequest request = HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + path))
                .method(method, HttpRequest.BodyPublishers.noBody())
                .timeout(Child.PATIENCE)
                .build();
        return CLIENT.sendAsync(request, HttpResponse.BodyHandlers.ofString())
                .thenApply(response -> response.statusCode() + " " + response.body());
    }

    String get(String path) {
        return send("GET", path).join();
    }
}
