//! One test for each store, from one `async fn name(store: Store)`.

/// Runs tests on the stores listed: `on_stores!([mysql9, sqlite] first_test, second_test)`.
///
/// In place of their names, this macro and its shorthands also take the functions themselves.
#[macro_export]
macro_rules! on_stores {
    ($stores:tt $($(#[$attribute:meta])* async fn $name:ident $arguments:tt $body:block)+) => {
        $($(#[$attribute])* async fn $name $arguments $body)+
        $crate::on_stores!($stores $($name),+);
    };
    ($stores:tt $($name:ident),+ $(,)?) => {
        $($crate::on_stores!(@module $name $stores);)+
    };
    (@module $name:ident [$($store:ident),+]) => {
        mod $name {
            $(#[test]
            fn $store() {
                let store: $crate::Store = stringify!($store).parse().unwrap();
                $crate::block_on(super::$name(store));
            })+
        }
    };
}

/// Runs tests on MySQL 9, MariaDB 10.11 and SQLite. See [`on_stores!`].
#[macro_export]
macro_rules! all_stores {
    ($($tests:tt)+) => { $crate::on_stores!([mysql9, mariadb, sqlite] $($tests)+); };
}

/// Runs tests on MySQL 9, MySQL 8.0 and MariaDB 10.11. See [`on_stores!`].
#[macro_export]
macro_rules! all_servers {
    ($($tests:tt)+) => { $crate::on_stores!([mysql9, mysql80, mariadb] $($tests)+); };
}

/// Runs tests on MySQL 9, 8.4 and 8.0, and on MariaDB 11.8 and 10.11: for what rests on the
/// server's own SQL. See [`on_stores!`].
#[macro_export]
macro_rules! every_version {
    ($($tests:tt)+) => { $crate::on_stores!([mysql9, mysql84, mysql80, maria11, mariadb] $($tests)+); };
}

/// Runs tests on MySQL 8.4 and MariaDB 10.11. See [`on_stores!`].
#[macro_export]
macro_rules! both_vendors {
    ($($tests:tt)+) => { $crate::on_stores!([mysql84, mariadb] $($tests)+); };
}
