import java.nio.charset.StandardCharsets;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Date;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.TimeZone;
import java.util.concurrent.LinkedBlockingQueue;
import org.quartz.CronScheduleBuilder;
import org.quartz.Job;
import org.quartz.JobBuilder;
import org.quartz.JobDetail;
import org.quartz.JobExecutionContext;
import org.quartz.Scheduler;
import org.quartz.SchedulerException;
import org.quartz.Trigger;
import org.quartz.TriggerBuilder;
import org.quartz.impl.StdSchedulerFactory;

/** Takes a port, a count and a cron expression. Prints a line for each job that runs. */
public final class Herd {
  private static final LinkedBlockingQueue<String> RUNS = new LinkedBlockingQueue<>();
  private static final int BATCH = 500;

  private Herd() {}

  /** Notes its name and the time. */
  public static final class Note implements Job {
    @Override
    public void execute(JobExecutionContext context) {
      RUNS.add(context.getJobDetail().getKey().getName() + " " + System.currentTimeMillis());
    }
  }

  public static void main(String[] args) throws Exception {
    String url = "jdbc:postgresql://127.0.0.1:" + args[0] + "/postgres";
    try (var tables = Job.class.getResourceAsStream("/org/quartz/impl/jdbcjobstore/tables_postgres.sql")) {
      execute(url, new String(tables.readAllBytes(), StandardCharsets.UTF_8));
    }
    Scheduler scheduler = scheduler(url);
    int count = Integer.parseInt(args[1]);
    var cron = CronScheduleBuilder.cronSchedule(args[2]).inTimeZone(TimeZone.getTimeZone("UTC"));
    for (int first = 0; first < count; first += BATCH) {
      Map<JobDetail, Set<? extends Trigger>> jobs = new HashMap<>();
      for (int number = first; number < Math.min(first + BATCH, count); number++) {
        var trigger = TriggerBuilder.newTrigger().withIdentity("s" + number).withSchedule(cron);
        jobs.put(
            JobBuilder.newJob(Note.class).withIdentity("s" + number).requestRecovery().build(),
            Set.of(trigger.startAt(new Date(System.currentTimeMillis() + 2000)).build()));
      }
      scheduler.scheduleJobs(jobs, false);
      // Autovacuum would do this within a minute. Without it, the plans are made for empty tables.
      if (first == 0 || first + BATCH >= count) {
        execute(url, "ANALYZE qrtz_job_details, qrtz_triggers, qrtz_cron_triggers");
      }
    }
    System.out.println("registered");
    scheduler.start();
    while (true) {
      var lines = new ArrayList<String>();
      lines.add(RUNS.take());
      Thread.sleep(200);
      RUNS.drainTo(lines);
      System.out.println(String.join("\n", lines));
    }
  }

  private static void execute(String url, String sql) throws SQLException {
    try (var connection = DriverManager.getConnection(url, "postgres", "")) {
      connection.createStatement().execute(sql);
    }
  }

  private static Scheduler scheduler(String url) throws SchedulerException {
    String[][] settings = {
      {"scheduler.skipUpdateCheck", "true"},
      {"scheduler.batchTriggerAcquisitionMaxCount", "25"},
      {"threadPool.threadCount", "25"},
      {"jobStore.class", "org.quartz.impl.jdbcjobstore.JobStoreTX"},
      {"jobStore.driverDelegateClass", "org.quartz.impl.jdbcjobstore.PostgreSQLDelegate"},
      {"jobStore.acquireTriggersWithinLock", "true"},
      {"jobStore.misfireThreshold", "600000"},
      {"jobStore.dataSource", "db"},
      {"dataSource.db.provider", "hikaricp"},
      {"dataSource.db.driver", "org.postgresql.Driver"},
      {"dataSource.db.URL", url},
      {"dataSource.db.user", "postgres"},
      {"dataSource.db.maxConnections", "12"},
    };
    var properties = new Properties();
    for (String[] setting : settings) {
      properties.setProperty("org.quartz." + setting[0], setting[1]);
    }
    return new StdSchedulerFactory(properties).getScheduler();
  }
}
