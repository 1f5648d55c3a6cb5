//! What every database must do. Each check runs on each, with two stores open as two processes would have them.

#[path = "../../../../tests/harness/postgres/cluster.rs"]
mod cluster;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use super::*;
use crate::base::time::Time;
use crate::model::Cause;

async fn pair(location: &Path) -> [Store; 2] {
    let open = || Store::open(Some(location), Clock::machine(), "UTC".into());
    let (one, other) = tokio::try_join!(open(), open()).unwrap();
    tokio::try_join!(one.create(), other.create()).unwrap();
    [one, other]
}

fn file(path: &str, problem: Option<&str>) -> FileRow {
    FileRow { path: path.into(), digest: None, attached: None, workflow: None, problem: problem.map(String::from) }
}

async fn files(store: &Store) -> Vec<(String, Option<String>)> {
    let rows = store.read(|tx| tx.select::<FileRow>("ORDER BY path", &[])).await.unwrap();
    rows.into_iter().map(|row| (row.path, row.problem)).collect()
}

async fn batches_keep_any_text_in_the_order_of_its_bytes([one, other]: [Store; 2]) {
    let names = ["", "B", "_", "a", "a'b\"{},\\", "é", "🥁"];
    let change = one.write(move |tx| {
        tx.insert(&names.map(|name| file(name, None)))?;
        tx.put(&[file("a", Some("nul\0")), file("b", Some("NULL"))])?;
        tx.update(&[file("B", Some("")), file("absent", None)])?;
        tx.delete(&[file("_", None)])?;
        tx.select::<FileRow>("WHERE path IN [?1]", &[Cell::texts(names)])
    });
    assert_eq!(change.await.unwrap().len(), 6);
    let wanted = [
        ("", None),
        ("B", Some("")),
        ("a", Some("nul\u{fffd}")),
        (names[4], None),
        ("b", Some("NULL")),
        ("é", None),
        ("🥁", None),
    ];
    assert_eq!(files(&other).await, wanted.map(|(path, problem)| (path.into(), problem.map(String::from))));
}

async fn a_long_batch_is_stored_whole([one, other]: [Store; 2]) {
    let rows = |count, problem| (0..count).map(|at| file(&format!("{at:04}"), problem)).collect::<Vec<_>>();
    one.write(move |tx| tx.insert(&rows(64, None)).and_then(|()| tx.put(&rows(1101, Some("new"))))).await.unwrap();
    let wanted: Vec<_> = rows(1101, Some("new")).into_iter().map(|row| (row.path, row.problem)).collect();
    assert_eq!(files(&other).await, wanted);
}

async fn a_slot_is_spent_once_and_a_failed_write_leaves_nothing([one, other]: [Store; 2]) {
    let write = |outcome, name: &'static str| {
        move |tx: &mut Tx<'_>| {
            let (slot, cause) = (Time(1), Cause::Due);
            let row = LedgerRow {
                id: 0,
                workflow: String::new(),
                trigger: String::new(),
                slot,
                slot_offset: 0,
                first: None,
                first_offset: None,
                outcome,
                cause,
                detail: None,
                instance: None,
                anchor: slot,
                written_at: slot,
            };
            tx.insert(&[file(name, None)]).and_then(|()| tx.write_ledger(&mut [row]))
        }
    };
    one.write(write(Outcome::Missed, "missed")).await.unwrap();
    one.write(write(Outcome::Started, "started")).await.unwrap();
    other.write(write(Outcome::Skipped, "again")).await.unwrap_err();
    assert_eq!(files(&other).await, [("missed".into(), None), ("started".into(), None)]);
}

async fn writers_take_turns([one, other]: [Store; 2]) {
    let count = async |store: &Store| {
        for _ in 0..30 {
            let add = |tx: &mut Tx<'_>| {
                let count = tx.site()?.number("last.turn");
                tx.set("last.turn", count + 1)
            };
            store.write_in(Shards::of("job"), add).await.unwrap();
            store.write(add).await.unwrap();
        }
    };
    tokio::join!(count(&one), count(&other));
    assert_eq!(one.read(|tx| Ok(tx.site()?.number("last.turn"))).await.unwrap(), 120);
}

async fn numbers_are_given_once_and_counters_lose_nothing([one, other]: [Store; 2]) {
    let take = async |store: &Store, name: &str| {
        let mut taken = Vec::new();
        for _ in 0..30 {
            let take_two = |tx: &mut Tx<'_>| {
                tx.add_to(Counter::Queued, 2);
                let mut ids = Ids::new(Series::Instance, 5);
                let two = [ids.take(tx)?, ids.take(tx)?];
                ids.return_unused(tx).map(|()| two)
            };
            taken.extend(store.write_in(Shards::of(name), take_two).await.unwrap());
        }
        taken
    };
    assert_eq!(take(&one, "backup").await, Vec::from_iter(1..=60));
    let (first, second) = tokio::join!(take(&one, "backup"), take(&other, "payroll"));
    assert!(first.is_sorted() && second.is_sorted() && first[0] > 60 && second[0] > 60);
    assert_eq!(first.iter().chain(&second).collect::<std::collections::HashSet<_>>().len(), 120);
    assert_eq!(one.read(|tx| tx.counter(Counter::Queued)).await.unwrap(), 180);
}

async fn a_writer_goes_on_without_a_shard_that_is_held([one, other]: [Store; 2]) {
    let [held, free] = ["backup", "payroll"].map(Shards::of);
    let runtime = tokio::runtime::Handle::current();
    let beside = one.write_in(held, move |_| {
        runtime.block_on(other.try_write(Extent::Available(held | free), Priority::Urgent, |tx| Ok(tx.locks)))
    });
    let locks = beside.await.unwrap().unwrap();
    assert!(locks.hold(free) && locks.refused == held && locks.require(held).is_err());
}

async fn of_two_writers_that_take_the_last_seat_one_collides([one, other]: [Store; 2]) {
    let take_seat = |tx: &mut Tx<'_>, instance: i64| {
        tx.commit_with_seated_up_to(1);
        let sql = "INSERT INTO leases (instance, task, number, workflow, worker, taken_at, stopping, recovering)
                   VALUES (?1, 0, 1, '', '', 0, 0, 0)";
        tx.execute(sql, &[Cell::Int(instance)])
    };
    let [first, second] = ["backup", "payroll"].map(|name| Extent::Available(Shards::of(name)));
    let runtime = tokio::runtime::Handle::current();
    let slower = one.try_write(first, Priority::Urgent, move |tx| {
        take_seat(tx, 1)?;
        runtime.block_on(other.try_write(second, Priority::Urgent, move |tx| take_seat(tx, 2)))
    });
    assert_eq!(slower.await.unwrap(), None);
    let leases = one.read(|tx| tx.leases()).await.unwrap();
    assert_eq!(leases.iter().map(|lease| lease.instance).collect::<Vec<_>>(), [2]);
}

async fn a_reader_sees_one_snapshot_and_holds_up_nobody([one, other]: [Store; 2]) {
    let runtime = tokio::runtime::Handle::current();
    let read = one.read(move |tx| {
        runtime.block_on(other.write(|tx| tx.insert(&[file("later", None)])))?;
        tx.files_after("")
    });
    assert!(read.await.unwrap().is_empty());
    assert_eq!(files(&one).await.len(), 1);
}

async fn another_processes_commit_is_told([one, other]: [Store; 2]) {
    let mut changes = one.changes();
    // The first word may only say that the watch has begun.
    for name in ["first", "second"] {
        other.write(move |tx| tx.insert(&[file(name, None)])).await.unwrap();
        tokio::time::timeout(Duration::from_secs(60), changes.changed()).await.unwrap().unwrap();
    }
}

/// Otherwise `copy` would leave something behind.
async fn the_list_of_tables_is_whole([one, _]: [Store; 2], columns: &'static str) {
    let mut stored = Vec::new();
    let read = one.read(move |tx| {
        tx.connection.query(columns, &[], &mut |row| {
            stored.extend(row.into_iter().map(|cell| String::read(cell).unwrap()));
            ControlFlow::Continue(())
        })?;
        Ok(stored)
    });
    let mut stored = read.await.unwrap();
    let mut listed: Vec<_> =
        TABLES.iter().flat_map(|it| it.columns.iter().map(|(name, _)| format!("{}.{name}", it.name))).collect();
    stored.sort();
    listed.sort();
    assert_eq!(stored, listed);
}

async fn suite(fresh: impl Fn(&str) -> PathBuf, columns: &'static str) {
    batches_keep_any_text_in_the_order_of_its_bytes(pair(&fresh("batches")).await).await;
    a_long_batch_is_stored_whole(pair(&fresh("long")).await).await;
    a_slot_is_spent_once_and_a_failed_write_leaves_nothing(pair(&fresh("spent")).await).await;
    writers_take_turns(pair(&fresh("turns")).await).await;
    numbers_are_given_once_and_counters_lose_nothing(pair(&fresh("numbers")).await).await;
    a_reader_sees_one_snapshot_and_holds_up_nobody(pair(&fresh("snapshots")).await).await;
    another_processes_commit_is_told(pair(&fresh("told")).await).await;
    the_list_of_tables_is_whole(pair(&fresh("whole")).await, columns).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let columns =
        "SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'";
    suite(|name| folder.path().join(name), columns).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL's server programs"]
async fn on_postgresql() {
    let cluster = cluster::Cluster::start("", "");
    let fresh = |name: &str| {
        // A locale that does not sort by bytes, where the server is new enough to have one built in.
        let is_new = cluster.sql("postgres", "SHOW server_version_num").parse::<u32>().unwrap() >= 150_000;
        let locale = if is_new { "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'" } else { "" };
        cluster.sql("postgres", &format!("CREATE DATABASE {name} {locale}"));
        cluster.url(name).into()
    };
    let columns = "SELECT table_name || '.' || column_name FROM information_schema.columns
                   WHERE table_schema = 'downbeat' AND table_name <> 'format'";
    suite(&fresh, columns).await;
    a_writer_goes_on_without_a_shard_that_is_held(pair(&fresh("shards")).await).await;
    of_two_writers_that_take_the_last_seat_one_collides(pair(&fresh("seats")).await).await;
}
