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

        void increment(ApplicationContext app, String name) {
            switch (this) {
                case JDBC -> {
                    JdbcTemplate jdbc = app.getBean(JdbcTemplate.class);
                    int total = jdbc.queryForObject("SELECT total FROM counter WHERE name = ?", Integer.class, name);
                    jdbc.update("UPDATE counter SET total = ? WHERE name = ?", total + 1, name);
                }
                case JPA -> find(app, name).total++;
                case MYBATIS -> {
                    Queries queries = app.getBean(Queries.class);
                    queries.write(name, queries.read(name) + 1);
                }
            }
        }
    }

    static Counter find(ApplicationContext app, String name) {
        var factory = app.getBean(EntityManagerFactory.class);
        EntityManager entities = SharedEntityManagerCreator.createSharedEntityManager(factory);
        return entities.find(Counter.class, name);
    }
}
