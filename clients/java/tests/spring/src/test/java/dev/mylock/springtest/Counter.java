package dev.mylock.springtest;

import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import jakarta.persistence.Id;
import org.apache.ibatis.annotations.Mapper;
import org.apache.ibatis.annotations.Select;
import org.apache.ibatis.annotations.Update;
import org.springframework.context.ApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.orm.jpa.SharedEntityManagerCreator;

/** A row whose updates get lost unless a lock protects them. */
@Entity
public class Counter {
    @Id
    String name;

    int total;

    @Mapper
    interface Queries {
        @Select("SELECT total FROM counter WHERE name = #{name}")
        int read(String name);

        @Update("UPDATE counter SET total = #{total} WHERE name = #{name}")
        void write(String name, int total);
    }

    enum Access {
        JDBC,
        JPA,
        MYBATIS;

        int read(ApplicationContext app, String name) {
            return switch (this) {
                case JDBC ->
                    app.getBean(JdbcTemplate.class)
                            .queryForObject("SELECT total FROM counter WHERE name = ?", Integer.class, name);
                case JPA -> find(app, name).total;
                case MYBATIS -> app.getBean(Queries.class).read(name);
            };
        }

        void increment(ApplicationContext app, String name) {
            switch (this) {
                case JDBC ->
                    app.getBean(JdbcTemplate.class)
                            .update("UPDATE counter SET total = ? WHERE name = ?", read(app, name) + 1, name);
                case JPA -> find(app, name).total++;
                case MYBATIS -> app.getBean(Queries.class).write(name, read(app, name) + 1);
            }
        }
    }

    static Counter find(ApplicationContext app, String name) {
        var factory = app.getBean(EntityManagerFactory.class);
        EntityManager entities = SharedEntityManagerCreator.createSharedEntityManager(factory);
        return entities.find(Counter.class, name);
    }
}
